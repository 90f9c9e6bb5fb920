"""Tables of texts and sets of images, read from users' files."""
