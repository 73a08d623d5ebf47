"""Raw ids in, raw ids out: the one scorer behind evaluation, batch recommendation and the export.

A request passes five stages, each in a file of its name: read, retrieve, filter, rescore, select. `ranker.py` wires
them into signatures. `sessions.py`, `incremental.py`, `reranking.py` and `news.py` give them a model.
"""
