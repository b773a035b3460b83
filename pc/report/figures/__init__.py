"""What each figure shows, and the style that they share."""
