"""Reading the originals of an imported copy, and holding the copy to them (F13 to F21, V7)."""
