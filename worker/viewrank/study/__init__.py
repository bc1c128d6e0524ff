"""Arrays in, arrays out: the two studies, with no files and no astronomy."""
