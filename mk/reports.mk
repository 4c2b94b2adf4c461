.PHONY: report-media

report-media: .venv/.dev ## Take the screenshot and draw the heat map of docs/reports.md
	$(BIN)/python tests/report_media.py docs/media
