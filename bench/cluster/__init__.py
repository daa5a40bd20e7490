"""A cluster beside one server, and beside itself."""
