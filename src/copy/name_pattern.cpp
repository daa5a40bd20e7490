// Placeholder so that the target has a source; the pipeline's owner deletes it.
