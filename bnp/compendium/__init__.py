"""What the notebooks need: data, displayed checks (`check`), figures (`plots`) and the runner."""
