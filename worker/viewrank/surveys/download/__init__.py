"""Downloads the four catalogues from their TAP services into a DATA folder. A run never imports this."""
