"""What only serves programs and studies of an earlier release. See docs/legacy.md."""
