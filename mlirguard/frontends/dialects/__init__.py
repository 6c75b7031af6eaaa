"""Single ops of the front ends, where their stock lowering will not do."""
