"""The native engine: the study's own trainer, written from the method's definition. It needs no upstream."""
