"""Private general-purpose utilities that do not depend on ranking types."""
