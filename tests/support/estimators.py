from nembed import (
    SNE,
    TSNE,
    ElasticEmbedding,
    LaplacianEigenmaps,
    LogElasticEmbedding,
    SymmetricSNE,
)

ITERATIVE = [LogElasticEmbedding, ElasticEmbedding, TSNE, SymmetricSNE, SNE]
ESTIMATORS = [*ITERATIVE, LaplacianEigenmaps]
