"""A simulated shell for Bash tasks. No command is ever executed."""
