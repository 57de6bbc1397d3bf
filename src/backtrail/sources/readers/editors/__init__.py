"""What VS Code and its fork Cursor have in common: folders, URIs, workspaces and state databases."""
