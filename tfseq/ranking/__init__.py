"""Raw ids in, raw ids out: the one scorer behind evaluation, batch recommendation and the export."""
