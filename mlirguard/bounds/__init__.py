"""A second static interpreter: the overruns and false layouts that constants show for certain."""
