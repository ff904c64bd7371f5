"""Spectrum-based fault localization: from failed tests to ranked suspects. Only `checkout` does I/O."""
