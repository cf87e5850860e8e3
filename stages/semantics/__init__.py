"""What Python would make of the facts: names, classes, types, guards and binding."""
