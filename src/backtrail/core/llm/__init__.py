"""Language models: three back ends behind one protocol. Features start at `choose.choose_model`."""
