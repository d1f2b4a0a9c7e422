"""The tensors that learn, and the services that parts use to change them."""
