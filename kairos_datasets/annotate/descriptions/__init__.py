"""The layers that a vision-language model makes: descriptions of each second, entities and transitions."""
