"""What only serves programs written against an earlier release."""
