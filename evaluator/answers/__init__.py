"""What came back: repair, validation, grounding, regions and categories."""
