"""The `compact` kind, with the stages that touch up its highlight."""
