"""What a study is: one validated TOML file."""
