"""From a module to the flat program on scalar registers that native/interpreter runs."""
