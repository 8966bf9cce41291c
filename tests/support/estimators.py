from nembed import (
    SNE,
    TSNE,
    UMAP,
    ElasticEmbedding,
    LaplacianEigenmaps,
    LogElasticEmbedding,
    SymmetricSNE,
)

ITERATIVE = [LogElasticEmbedding, ElasticEmbedding, TSNE, SymmetricSNE, SNE]
ESTIMATORS = [*ITERATIVE, LaplacianEigenmaps, UMAP]
