"""What is particular to the frozen study: its four catalogues, saved arrays, downloads and simulator."""
