"""Text to vectors: in this process through onnxruntime, or through Ollama."""
