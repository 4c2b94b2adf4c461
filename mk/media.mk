MEDIA := docs/media
# $(call still,GAME,MOVES) draws a game's replay as it stood after that many moves.
still = $(BIN)/python -c "from PIL import Image; from agents import load_replay; \
	r = load_replay('$(MEDIA)/$(1).json'); \
	Image.fromarray(r.game.picture(r.views()[$(2)])).save('$(MEDIA)/$(1).png', optimize=True)"

.PHONY: media

media: .venv/.dev ## Draw the README's animations and the docs' stills from the replays in docs/media
	$(BIN)/duel replay $(MEDIA)/sorts.json --gif $(MEDIA)/sorts.gif
	$(BIN)/duel replay $(MEDIA)/mainspring.json --gif $(MEDIA)/mainspring.gif
	$(call still,sorts,13)
	$(call still,mainspring,4)
