"""What each kind of part must do, and the batches and spaces that parts see."""
