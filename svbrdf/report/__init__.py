"""Pages and pictures: the test report, the viewer and previews."""
