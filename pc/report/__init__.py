"""Tables, figures and one HTML page, made from the files that runs leave. Nothing here loads a model."""
