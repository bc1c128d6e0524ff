"""Every fold's models, fitted again and compared with the saved ones."""
