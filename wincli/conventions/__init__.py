"""How files say what an array means. Each convention decodes on opening, and encodes on writing."""
