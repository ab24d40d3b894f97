"""Finding questions that can be answered without their videos."""
