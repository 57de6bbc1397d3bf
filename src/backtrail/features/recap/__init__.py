"""The recap: who is waiting, and where each project stands."""
