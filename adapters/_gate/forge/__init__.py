"""Between the store and a forge: publishing, and the steps of a sync. No lock is held while a forge is asked."""
