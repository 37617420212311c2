"""Recipes: run the codecs on the user's own machine, and so make a sweep's rows. The service never imports this."""
