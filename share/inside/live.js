throw new Error('live JavaScript steps are not supported by this build');
