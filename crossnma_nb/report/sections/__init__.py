"""What a report says: a module for each section, listed in `report.contents.SECTIONS`."""
