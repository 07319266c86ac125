"""The module's panel: a class for each section, with its form in Resources/UI."""
