"""What a file says about its array: missing and packed values, attributes, dimensions, coordinates."""
