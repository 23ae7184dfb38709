"""What every layer uses: arguments, formats, and the forms of a tensor."""
