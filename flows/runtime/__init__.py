"""Where and how flows run: the flow decorator, deployments, forms and Dask."""
