"""The reference library. It needs only torch and NumPy; import its names from `course_lib`."""
