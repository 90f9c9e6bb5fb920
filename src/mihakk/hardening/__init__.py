"""Fine-tuning a Hugging Face classifier against Arabic slips."""
