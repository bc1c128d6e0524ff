"""Shows an attempt and its receipt: the page, review lists, evidence cards and the bundle. It judges nothing."""
