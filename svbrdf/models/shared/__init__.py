"""What several kinds of network are built from. A change here changes the maps of stored weights."""
