"""The suite under instruments that see faults which leave the answers right; see CONTRIBUTING.md."""
