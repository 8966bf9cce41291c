"""The files that commands read and write. pandas and pyarrow are imported only when needed."""
