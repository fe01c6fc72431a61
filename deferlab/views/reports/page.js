deferlab.mount(document.querySelector(".dl-picture"));
