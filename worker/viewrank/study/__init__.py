"""Arrays in, arrays out: the two studies, which know of no file and no survey."""
