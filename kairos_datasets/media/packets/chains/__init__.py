"""For each container, whether the bytes between two packets are an unbroken chain of its units."""
