"""The command line: arguments, text for the terminal, and every process-wide setting."""
