const PLOT_CONFIG = {
  responsive: true,
  displaylogo: false,
  // Named one by one, so that no button that sends a plot elsewhere can appear.
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
};

// What a page's own scripts are still drawing. It stands above the plots, so it goes first.
const PENDING = [];

addEventListener("DOMContentLoaded", async () => {
  await Promise.all(PENDING.map((work) => work.catch(reportError)));
  performance.mark("top drawn");
  // Starting the library takes longer than all of the above, so that is shown first.
  await new Promise((resume) => setTimeout(resume, 30));
  const library = document.createElement("script");
  library.text = document.getElementById("plotly").text;
  document.head.append(library);
  for (const source of document.querySelectorAll(".plot > script")) {
    // The top of the page shows and responds while the rest is drawn.
    await new Promise((resume) => setTimeout(resume));
    const { data, layout } = JSON.parse(source.textContent);
    delete layout.height; // the frame has it, and a plot of fixed height would not follow the window
    await Plotly.newPlot(source.parentElement, data, layout, PLOT_CONFIG);
  }
  document.body.dataset.ready = "";
});
