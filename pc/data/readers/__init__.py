"""One module for each dataset. Editing one renames the datasets that list it under `code`."""
